import sys

from rltm_jax.cli import main

sys.exit(main())
