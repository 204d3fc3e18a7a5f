"""The commands."""

import gc
import time

STARTED_AT = time.time()  # Taken before the slow imports, during which a server with few lines may finish.

# We make few cycles, and looking for them every 700 objects slows both start-up and large batches.
gc.set_threshold(100_000)
