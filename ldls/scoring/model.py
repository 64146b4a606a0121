"""A trained policy: an ONNX file that prices what a placement would do, given the kind of cluster."""

import os
from pathlib import Path

import numpy as np

from ldls.errors import InputError
from ldls.formats.files import read_bytes
from ldls.scoring.estimate import Estimate
from ldls.scoring.features import AMOUNTS, ENCODING_VERSION, TRAITS, encode
from ldls.scoring.history import History
from ldls.scoring.view import Floats, View

SHIPPED = Path(__file__).parents[1] / "policy.onnx"
INPUT, OUTPUT = "traits", "prices"  # [episode, trait] and [episode, amount]
ENCODING_KEY, TRAINING_KEY = "ldls.encoding", "ldls.training"


class Model:
    def __init__(self, path: Path = SHIPPED) -> None:
        # ONNX Runtime reports its use to its makers, unless told not to before it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        content = read_bytes(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the network is too small to gain from a pool that spins
        options.enable_mem_pattern = False  # looking the pattern up takes longer than it saves
        options.log_severity_level = 4  # errors come back as exceptions
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            encoding = self.metadata.get(ENCODING_KEY, "missing")
            if encoding != str(ENCODING_VERSION):
                raise ValueError(f"{ENCODING_KEY} is {encoding}, and this LDLS reads {ENCODING_VERSION}")
            traits = np.ones((1, len(TRAITS)), np.float32)
            if self._session.run([OUTPUT], {INPUT: traits})[0].shape != (1, len(AMOUNTS)):
                raise ValueError(f"it does not give {len(AMOUNTS)} prices")
            self._bind(len(traits))
            self.prices(traits)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"{path}: not a usable policy ({error}); make one with `ldls train`") from None

    def __call__(self, view: View, estimate: Estimate, history: History) -> Floats:
        encoded = encode(view, estimate, history)
        return encoded.cost_s(self.prices(encoded.traits))

    def prices(self, traits: Floats) -> Floats:
        if len(traits) != len(self._traits):
            self._bind(len(traits))
        self._traits[:] = traits
        self._session.run_with_iobinding(self._binding)
        if np.count_nonzero(np.isfinite(self._prices)) < self._prices.size:
            raise ArithmeticError("the network's output is not finite")
        return self._prices.copy()

    def _bind(self, episodes: int) -> None:
        """Arrays that ONNX Runtime keeps using: converting new ones takes a third of each run."""
        from onnxruntime import OrtValue

        self._traits = np.zeros((episodes, len(TRAITS)), np.float32)
        self._prices: Floats = np.zeros((episodes, len(AMOUNTS)), np.float32)
        self._binding = self._session.io_binding()
        self._binding.bind_ortvalue_input(INPUT, OrtValue.ortvalue_from_numpy(self._traits))
        self._binding.bind_ortvalue_output(OUTPUT, OrtValue.ortvalue_from_numpy(self._prices))
