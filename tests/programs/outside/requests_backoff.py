# prints: done
import sys

import requests
from tenacity import retry, stop_after_attempt, wait_exponential_jitter


@retry(stop=stop_after_attempt(5), wait=wait_exponential_jitter(0.1, jitter=0.01))
def result():
    state = requests.get(f"{sys.argv[1]}/job").text
    assert state == "done"
    return state


print(result())
