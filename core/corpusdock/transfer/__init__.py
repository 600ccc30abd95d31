"""The copy job, and the steps that any job takes to put files in a store."""
