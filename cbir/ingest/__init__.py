"""From folders to stored images: walking, choosing, analysing on all cores, and labelling."""
