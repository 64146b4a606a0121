"""One node's images, and the kubelet's garbage collection of them."""

from collections import defaultdict

from ldls.scoring.estimate import GC_HIGH, GC_LOW

Image = tuple[int, ...]  # its rows


class ImageStore:
    def __init__(self, disk_bytes: float, row_bytes: list[float]) -> None:
        self.rows: set[int] = set()  # unpacked
        self.images: dict[Image, None] = {}  # complete, least recently used first
        self.pods: defaultdict[Image, int] = defaultdict(int)  # placed and unfinished
        self.wanted: defaultdict[int, int] = defaultdict(int)  # by images that are complete or on their way
        self._known: set[Image] = set()
        self.used_bytes = 0.0
        self._disk_bytes = disk_bytes
        self._row_bytes = row_bytes

    def preload(self, images: list[Image]) -> list[int]:
        """Begin with these images, all idle, and return their rows."""
        for image in images:
            self.acquire(image)
            self.images[image] = None
            self.release(image)
        for row in self.wanted:
            self.add_row(row)
        return list(self.rows)

    def acquire(self, image: Image) -> None:
        """Keep the image and its layers for a pod, from placement on."""
        self.pods[image] += 1
        if image not in self._known:
            self._known.add(image)
            for row in image:
                self.wanted[row] += 1

    def release(self, image: Image) -> None:
        self.pods[image] -= 1
        self.images[image] = self.images.pop(image)

    def add_row(self, row: int) -> None:
        self.rows.add(row)
        self.used_bytes += self._row_bytes[row]

    def collect(self) -> list[int]:
        """Remove idle images if the disk is too full, and return the rows that went with them."""
        removed: list[int] = []
        if self.used_bytes <= GC_HIGH * self._disk_bytes:
            return removed
        for image in [image for image in self.images if not self.pods[image]]:
            del self.images[image]
            self._known.remove(image)
            for row in image:
                self.wanted[row] -= 1
                if not self.wanted[row]:
                    self.rows.remove(row)
                    self.used_bytes -= self._row_bytes[row]
                    removed.append(row)
            if self.used_bytes <= GC_LOW * self._disk_bytes:
                break
        return removed
