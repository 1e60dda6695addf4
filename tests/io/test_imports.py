import graphlib

import grimp


def test_io_has_no_import_cycle_even_for_types():
    graph = grimp.build_graph("lattinet", cache_dir=None)
    modules = graph.find_descendants("lattinet.io")
    imports = {name: graph.find_modules_directly_imported_by(name) for name in modules}
    assert modules <= set(graphlib.TopologicalSorter(imports).static_order())
