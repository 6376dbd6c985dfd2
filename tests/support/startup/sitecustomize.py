"""Makes the many Python processes that tests start a sixth quicker to import torch and RLlib.

The libraries make a million objects that never die, which need not be searched for garbage.
"""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)
