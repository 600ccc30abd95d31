"""What a frozen program runs. Its own name says whether it is the window or the command line."""

import sys
from pathlib import Path

if Path(sys.executable).stem == "corpusdock-app":
    from corpusdock_app.__main__ import main
else:
    from corpusdock.__main__ import main

main()
