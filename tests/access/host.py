"""host.py PLUGIN: loads the plug-in as Python loads an extension, and runs it.

Meanwhile another thread opens pipes and a listener that look like Tracy's. They must stay as they are.
"""

import ctypes
import os
import socket
import sys
import threading

loaded = threading.Event()
descriptors: list[int] = []


def open_lookalikes() -> None:
    loaded.wait(0.02)
    listener = socket.create_server(("127.0.0.2", int(os.environ["TRACY_PORT"])))
    listener.set_inheritable(True)
    descriptors.append(listener.detach())
    while not loaded.wait(0.01) and len(descriptors) < 400:
        descriptors.extend(os.pipe2(os.O_NONBLOCK))


thread = threading.Thread(target=open_lookalikes)
thread.start()
# Unlike `ctypes.CDLL`, a call of `dlopen` lets Python's other threads run.
ctypes.CDLL(None).dlopen(os.fsencode(sys.argv[1]), os.RTLD_NOW)
loaded.set()
thread.join()
ctypes.CDLL(sys.argv[1]).run()
assert descriptors and all(map(os.get_inheritable, descriptors))
