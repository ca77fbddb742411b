"""Tables in, properties and patients out."""
