# prints: in time
import sys
import time

import httpx

time.sleep(0.8)
with httpx.Client() as client:
    before = time.time()
    theirs = float(client.get(f"{sys.argv[1]}/date").text)
    print("in time" if before <= theirs <= time.time() else "skewed")
