"""Finding a corpus: the sidebar, the address bar, tabs, folders and the Hub's search."""
