from tests.support.peers import peer


def test_two_threads_may_first_import_a_package_and_its_module(local):
    folder = local.put({"slow/__init__.py": b"from . import part\n", "slow/part.py": b"VALUE = 7\n"})
    code = """
        import threading, time
        from concurrent.futures import ThreadPoolExecutor
        from importlib import import_module, machinery, util
        import corpusdock as cd

        cd.tune_process()
        locked = threading.Event()

        class Lingering(machinery.SourceFileLoader):
            def find_spec(self, name, *_):
                return util.spec_from_loader(name, self) if name == "slow" else None

            def create_module(self, spec):
                locked.set()
                time.sleep(0.3)

        sys.meta_path.insert(0, Lingering("slow", sys.argv[1] + "/slow/__init__.py"))
        with ThreadPoolExecutor(2) as pool:
            package = pool.submit(import_module, "slow")
            locked.wait()
            part = pool.submit(import_module, "slow.part")
        result = [package.result().part.VALUE, part.result().VALUE]
    """
    assert peer(code, folder) == [7, 7]


def test_a_preview_leaves_pandas_alone_but_others_may_import_it(local):
    code = """
        import corpusdock as cd

        cd.tune_process()
        cd.json_lines(cd.open(sys.argv[1]).rows())
        result = ["pandas" in sys.modules, __import__("pandas").__name__]
    """
    assert peer(code, local.put({"a.jsonl": b'{"a":[1,"x"],"b":[1]}'})) == [False, "pandas"]
