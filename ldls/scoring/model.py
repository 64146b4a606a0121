"""A trained policy: an ONNX file that corrects each node's estimated completion time."""

import os
from pathlib import Path

import numpy as np

from ldls.errors import InputError
from ldls.formats.files import read_bytes
from ldls.scoring.estimate import Estimate
from ldls.scoring.features import ENCODING_VERSION, FEATURES, encode
from ldls.scoring.history import History
from ldls.scoring.view import Floats, View

SHIPPED = Path(__file__).parents[1] / "policy.onnx"
INPUT, OUTPUT = "features", "correction"  # [feature, node] and [node]
ENCODING_KEY, TRAINING_KEY = "ldls.encoding", "ldls.training"


class Model:
    def __init__(self, path: Path = SHIPPED) -> None:
        # ONNX Runtime reports its use to its makers, unless told not to before it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        content = read_bytes(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the network is too small to gain from a pool that spins
        options.log_severity_level = 4  # errors come back as exceptions
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            encoding = self.metadata.get(ENCODING_KEY, "missing")
            if encoding != str(ENCODING_VERSION):
                raise ValueError(f"{ENCODING_KEY} is {encoding}, and this LDLS reads {ENCODING_VERSION}")
            self.correction(np.ones((len(FEATURES), 1, 3), np.float32))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"{path}: not a usable policy ({error}); make one with `ldls train`") from None

    def __call__(self, view: View, estimate: Estimate, history: History) -> Floats:
        encoded = encode(view, estimate, history)
        return estimate.finish_s + encoded.unit_s * self.correction(encoded.features)

    def correction(self, features: Floats) -> Floats:
        (flat,) = self._session.run([OUTPUT], {INPUT: features.reshape(len(FEATURES), -1)})
        if not np.isfinite(flat).all():
            raise ArithmeticError("the network's output is not finite")
        correction: Floats = flat.reshape(features.shape[1:])
        return correction
