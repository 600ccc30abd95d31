"""Train a tiny language model on two ranks with two workers each. Kill it at any moment, and run it again.

pip install torch torchdata
python examples/train.py s3://bucket/corpus run
"""

import argparse
import json
import uuid
from pathlib import Path

import torch
import torch.distributed as dist
from torchdata.stateful_dataloader import StatefulDataLoader

import corpusdock as cd

RANKS, WORKERS, CONTEXT = 2, 2, 32


def as_bytes(row):
    text = row["text"].encode()[:CONTEXT]
    return {"text": row["text"], "bytes": torch.tensor(list(text.ljust(CONTEXT)))}


def train(rank, options):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Embedding(256, 16), torch.nn.Linear(16, 256))
    model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    stream = cd.open(options.url).stream(shuffle=True, seed=42, columns=["text"], transform=as_bytes)
    loader = StatefulDataLoader(stream, batch_size=16, num_workers=WORKERS, multiprocessing_context=options.start)

    first_epoch, step, checkpoint = 0, 0, options.folder / "checkpoint.pt"
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        first_epoch, step = saved["epoch"], saved["step"]
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        loader.load_state_dict(saved["loaders"][rank])

    with (options.folder / f"rows-{rank}.jsonl").open("a", buffering=1) as log:
        for epoch in range(first_epoch, options.epochs):
            stream.set_epoch(epoch)
            for batch in loader:
                guesses = model(batch["bytes"][:, :-1]).transpose(1, 2)
                loss = torch.nn.functional.cross_entropy(guesses, batch["bytes"][:, 1:])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                step += 1
                log.write(json.dumps({"step": step, "loss": loss.item(), "rows": batch["text"]}) + "\n")
                if step % 25 == 0:
                    loaders = [None] * RANKS
                    dist.all_gather_object(loaders, loader.state_dict())
                    if rank == 0:
                        saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "loaders": loaders}
                        torch.save(saved | {"epoch": epoch, "step": step}, draft := checkpoint.with_suffix(".draft"))
                        draft.replace(checkpoint)
                        print(f"epoch {epoch}, step {step}, loss {loss.item():.3f}", flush=True)


def join(rank, options, rendezvous):
    dist.init_process_group("gloo", init_method=rendezvous, rank=rank, world_size=RANKS)
    # The model must be gone before the group. If it is the last to hold a gloo group, freeing it can deadlock.
    train(rank, options)
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="a corpus with a column `text`")
    parser.add_argument("folder", type=Path, help="for the checkpoint, and a log of the rows seen")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--start", choices=["fork", "spawn"], help="how the loader starts its workers")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    rendezvous = (options.folder / f"rendezvous-{uuid.uuid4().hex}").absolute().as_uri()
    torch.multiprocessing.spawn(join, (options, rendezvous), RANKS)
