"""Sizes and disk needs, before anything is downloaded."""
