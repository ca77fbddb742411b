"""For people who curate data: evaluation, duplicates, links and export."""
