MODEL = "signature-1"
"""Changes whenever a picture's signature or fingerprint would: those of two versions cannot be compared."""
