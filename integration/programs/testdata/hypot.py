"""Passes its answer through the parts of the standard library that lean on the system."""

import asyncio
import getpass
import math
import multiprocessing
import socket
import sqlite3
import subprocess
import tempfile

if __name__ == "__main__":
    with open("/dev/stdin") as stdin:
        sides = [int(word) for word in stdin.read().split()]
    with multiprocessing.Pool(2) as pool:
        text = f"héllo {pool.apply(math.hypot, sides):.0f}"
    with tempfile.TemporaryDirectory() as folder:
        database = sqlite3.connect(folder + "/é.db")
        database.execute("create table answers as select ? as answer", [text])
        (text,) = database.execute("select answer from answers").fetchone()
    with socket.create_server(("localhost", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            client.sendall(text.encode())
        text = server.accept()[0].makefile().read()
    text = asyncio.run(asyncio.to_thread(subprocess.check_output, ["cat"], input=text, text=True))
    assert getpass.getuser()
    print(text)
