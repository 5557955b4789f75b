"""Ways to spoil a package, on a disk or in S3, that leave its checksums looking right."""

import hashlib

from oldfilm.store.files import discard, remove, sizes_under


def rebag(package):
    """Write the size and the manifests afresh, as a BagIt tool would."""
    sizes = {name: size for name, size in sizes_under(package).items() if name.startswith("data/")}
    about = [line for line in (package / "bag-info.txt").read_text().split("\n") if line]
    about = [line for line in about if not line.startswith("Payload-Oxum")]
    about.append(f"Payload-Oxum: {sum(sizes.values())}.{len(sizes)}\n")
    (package / "bag-info.txt").write_text("\n".join(about))
    _list(package, "manifest", sizes)
    retag(package)


def retag(package):
    names = [name for name in sizes_under(package) if not name.startswith(("data/", "tag"))]
    _list(package, "tagmanifest", names)


def _list(package, kind, names):
    for algorithm in "md5", "sha256":
        sums = ((hashlib.new(algorithm, (package / n).read_bytes()).hexdigest(), n) for n in names)
        lines = "".join(f"{value}  {name}\n" for value, name in sums)
        (package / f"{kind}-{algorithm}.txt").write_bytes(lines.encode())


def emptied(package):
    remove(package / "data")
    for name in sizes_under(package):
        (package / name).write_bytes(b"")


def without(name):
    def spoil(package):
        discard(package / name)
        rebag(package)

    return spoil
