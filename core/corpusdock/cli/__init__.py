"""The command line. Modules here import the library only inside commands, so that `--help` is instant."""
