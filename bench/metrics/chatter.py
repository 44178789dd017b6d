"""Prints LINES lines of metrics, at most RATE a second, and then how long that took."""

import sys
import time

lines, rate = map(int, sys.argv[1:])
began = time.monotonic()
for step in range(lines):
    print(f"step={step} loss={9 if step == lines // 3 else 1 / (step + 1):.6f}")
    if step % 1000 == 999:
        time.sleep(max(began + (step + 1) / rate - time.monotonic(), 0))
print(f"seconds={time.monotonic() - began}")
