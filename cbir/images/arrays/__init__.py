"""Files that hold one array of voxels. Each format's module reads a header, and `slicing` does the rest."""
