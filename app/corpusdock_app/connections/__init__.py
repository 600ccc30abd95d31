"""Saved connections to S3 services and Hubs."""
