import time


def wait_until(condition, what, timeout_s=90):
    """Return the first true result of `condition`. The timeout only keeps a broken test from hanging."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.02)
    return result
