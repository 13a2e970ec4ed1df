"""On Linux, install the libraries that a napari window needs, or name them if that is not allowed."""

import ctypes
import os
import shutil
import subprocess
import sys

#: Debian's package for each library.
LIBRARIES = {
    "libGL.so.1": "libgl1 libgl1-mesa-dri",
    "libEGL.so.1": "libegl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
}
#: The tests open their windows on a virtual screen.
PROGRAMS = {"Xvfb": "xvfb libgl1-mesa-dri", "xauth": "xauth"}


def loads(library):
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def main():
    missing = [package for library, package in LIBRARIES.items() if not loads(library)]
    if "--headless" in sys.argv:
        missing += [package for program, package in PROGRAMS.items() if not shutil.which(program)]
    if not missing:
        return
    packages = " ".join(missing).split()
    # sudo -n fails rather than asks for a password.
    apt = [
        *([] if os.geteuid() == 0 else ["sudo", "-n"]),
        "env",
        "DEBIAN_FRONTEND=noninteractive",
        "apt-get",
        "-qq",
    ]
    try:
        subprocess.run([*apt, "update"], check=False)
        subprocess.run([*apt, "install", "-y", *packages], check=True)
    except OSError, subprocess.CalledProcessError:
        sys.exit(
            f"napari needs these packages, or your distribution's equals:\n  sudo apt-get install {' '.join(packages)}"
        )


if sys.platform == "linux":
    main()
