"""The SVD filter on 128 × 128 × 800 beside NumPy's Gram-matrix method with full reconstruction."""

import numpy as np
from common import fastest

from napari_ultrasound.data.stack import make_stack
from napari_ultrasound.data.stage import history_of
from napari_ultrasound.ulm.clutter.filters import declutter


def gram_filter(iq, cutoff):
    frames = iq.reshape(len(iq), -1)
    kept = np.linalg.eigh(frames @ frames.conj().T)[1][:, : len(iq) - cutoff]
    return ((kept @ kept.conj().T) @ frames).reshape(iq.shape)


if __name__ == "__main__":
    rng = np.random.default_rng(0)

    def noise(*shape):
        return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]

    tissue = noise(800, 8) * np.geomspace(30, 0.3, 8, dtype=np.float32) @ noise(8, 128 * 128)
    iq = tissue.reshape(800, 128, 128) + noise(800, 128, 128)
    stack = make_stack(iq, ["time", "z", "x"])
    ours_s, ours = fastest(lambda: declutter(stack))
    cutoff = history_of(ours)[-1]["found"]["cutoffs"][0]
    peer_s, peer = fastest(lambda: gram_filter(iq, cutoff))
    print(
        f"ours {ours_s:.2f} s (cut-off {cutoff}, found automatically), NumPy {peer_s:.2f} s: {peer_s / ours_s:.1f} "
        f"times; outputs differ by {np.linalg.norm(ours.values - peer) / np.linalg.norm(peer):.3%}"
    )
