"""A sampler for one of several processes."""

from collections.abc import Iterator, Sized

from weft import _core
from weft.utils.data.sampler import Sampler


class DistributedSampler(Sampler[int]):
    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None:
            num_replicas = int(_core._distributed.get_world_size(None))
        if rank is None:
            rank = int(_core._distributed.get_rank(None))
        if not 0 <= rank < num_replicas:
            raise ValueError(f"the rank {rank} is not one of {num_replicas}")
        self.dataset, self.num_replicas, self.rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.epoch = shuffle, seed, 0
        self.num_samples = (len(dataset) + (0 if drop_last else num_replicas - 1)) // num_replicas

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        size, generator = len(self.dataset), _core.Generator().manual_seed(self.seed + self.epoch)
        order = _core.randperm(size, generator=generator).tolist() if self.shuffle else range(size)
        return (order[(self.rank + k * self.num_replicas) % size] for k in range(len(self)))

    def __len__(self) -> int:
        return self.num_samples
