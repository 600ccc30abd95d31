"""Finding a corpus: places and the file list."""
