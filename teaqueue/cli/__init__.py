"""The commands: one file per verb, imported only when called."""

import gc
import time

STARTED_AT = time.time()  # Before the slow imports, in which a short run may already end.

# We make few cycles, and looking for them every 700 objects slows both start-up and large batches.
gc.set_threshold(100_000)
