import platform
import subprocess
import sys

import pytest

from backtalk.models import heap

# In a process of its own, since the settings outlast the block, and faults are counted for the whole process.
STEPS = """
import resource, runpy, sys

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    gradients = [bytearray(4 * 2**20) for _ in range(32)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with runpy.run_path(sys.argv[1])["reusing_memory"]():
    print(faults(), faults())
print(faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is tuned")
def test_freed_memory_is_kept_between_steps_and_handed_back_at_the_end():
    output = subprocess.run([sys.executable, "-c", STEPS, heap.__file__], capture_output=True, check=True).stdout
    first, second, afterwards = map(int, output.split())
    assert second < first / 10
    assert afterwards > first / 2
