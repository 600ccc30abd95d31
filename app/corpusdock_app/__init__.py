"""The Corpusdock window. It calls the public API of `corpusdock`, and nothing below it."""
