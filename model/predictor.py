"""Both halves in one call, without Kafka."""

import torch

from ..pipeline.ordering import REPEAT
from ..schemas.readings import Readings
from .back import Back, Results
from .bundle import Bundle
from .front import Front


class Predictor:
    """Remembers each unit between calls, so any division of the same readings into batches gives the same results."""

    def __init__(self, bundle: Bundle, device: torch.device | None = None) -> None:
        self.front = Front(bundle)
        self.back = Back(bundle, device or torch.device("cpu"), self.front.table)
        self.passed_over = 0
        """How many readings were repeats, late, or too far from their unit's clock."""

    def step(self, readings: Readings) -> Results:
        cleaned, verdict = self.front.preprocess(readings)
        self.passed_over += int((verdict >= REPEAT).sum())
        return self.back.predict(self.front.assemble(cleaned))
