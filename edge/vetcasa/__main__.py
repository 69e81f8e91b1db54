import sys

from vetcasa.cli import main

sys.exit(main())
