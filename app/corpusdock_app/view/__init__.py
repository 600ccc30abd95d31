"""Looking at a corpus. Each `work` module runs in the helper process, and loads Arrow only there."""
