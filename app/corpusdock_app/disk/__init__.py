"""What a corpus would take on the disk, and what Corpusdock keeps there."""
