"""Checks that need torch. test_torch.py runs each in torch's environment: python -m tests.stream.loaders NAME URL"""

import json
import sys
from itertools import islice, product

import pytest

import corpusdock as cd

ROWS = 3001


def stream(**options):
    return cd.open(sys.argv[2]).stream(**{"shuffle": True, "columns": ["id"], **options})


def ids(loader, batches=None):
    return [n for batch in islice(loader, batches) for n in batch["id"].tolist()]


def is_even(row):
    return row["id"] % 2 == 0


def torch_imported_late():
    made = stream()
    assert "torch" not in sys.modules
    from torch.utils.data import DataLoader

    assert sorted(ids(DataLoader(made, 100))) == list(range(ROWS))


def epochs(start="fork", persistent=(False, True)):
    from torch.utils.data import DataLoader

    orders = []
    for stays in persistent:
        made = stream()
        peeking = iter(made)
        next(peeking)
        loader = DataLoader(made, 100, num_workers=2, persistent_workers=stays, multiprocessing_context=start)
        orders.append([ids(loader), ids(loader)])
        assert all(sorted(order) == list(range(ROWS)) for order in orders[-1]) and orders[-1][0] != orders[-1][1]
        assert made.epoch == 2
        with pytest.raises(cd.UsageError, match="StatefulDataLoader"):
            made.state_dict()
        made.set_epoch(1)
        assert made.state_dict()["epoch"] == 1 and ids(loader) == orders[-1][1]
    assert orders[0] == orders[-1]
    assert sorted(ids(DataLoader(made, 100, num_workers=3))) == list(range(ROWS)) and made.epoch == 3


def epochs_under_spawn():
    epochs("spawn", [True])


def equal_batches():
    from torch.utils.data import DataLoader

    for workers, remainder in [(3, "pad"), (2, "drop")]:
        shares = [
            list(DataLoader(stream(rank=rank, world_size=3, remainder=remainder), 50, num_workers=workers))
            for rank in range(3)
        ]
        assert len({tuple(len(batch["id"]) for batch in share) for share in shares}) == 1
        assert len({n for share in shares for n in ids(share)}) == ROWS - (remainder == "drop")
    batched = stream(batch_size=64)
    assert len(list(DataLoader(batched, None, num_workers=3))) == len(batched) == 47


def stateful():
    from torchdata.stateful_dataloader import StatefulDataLoader

    cases = [*product([(0, False), (2, False), (2, True)], [{}]), ((2, False), {"filter": is_even})]
    for (workers, stays), options in cases:

        def make(workers=workers, stays=stays, options=options):
            return StatefulDataLoader(stream(**options), 200, num_workers=workers, persistent_workers=stays)

        loader = make()
        first, second, third = ids(loader), ids(loader), ids(loader)
        batches = sum(1 for _ in make())
        loader, seen = make(), []
        # The last stint delivers the last batch, and the one after it only finds that out.
        for count in (3, 1, batches - 5, 1, None, 2):
            seen += ids(loader, count)
            state, loader = json.loads(json.dumps(loader.state_dict())), make()
            loader.load_state_dict(state)
        assert seen + ids(loader) == first + second and ids(loader) == third, (workers, stays, options)


def other_numbers_of_workers():
    from torchdata.stateful_dataloader import StatefulDataLoader

    seen, state = [], None
    for ranks, workers, batches in [(2, 2, 5), (3, 1, 3), (1, 0, 4), (2, 3, None)]:
        for rank in range(ranks):
            made = stream(rank=rank, world_size=ranks)
            if state:
                made.load_state_dict(state)
            seen += ids(loader := StatefulDataLoader(made, 50, num_workers=workers), batches)
        state = loader.state_dict()
    assert set(seen) == set(range(ROWS)) and len(seen) == ROWS + 1
    made.load_state_dict(state)
    assert made.epoch == 1


def datasets_in_workers():
    from torch.utils.data import DataLoader

    assert sorted(ids(DataLoader(cd.open(sys.argv[2]).to_datasets(), 100, num_workers=2))) == list(range(ROWS))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
