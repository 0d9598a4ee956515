"""Every public function documents its arguments, and its example runs."""

import doctest
import inspect

import pytest

import verixrl

PUBLIC = {name: getattr(verixrl, name) for name in verixrl.__all__}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)} | {
    "from_arrays": verixrl.Mdp.from_arrays,
    "from_successors": verixrl.Mdp.from_successors,
    "to_networkx": verixrl.Mdp.to_networkx,
    "predict": verixrl.Option.predict,
    "plot": verixrl.OptionsResult.plot,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_is_documented_and_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(FUNCTIONS[name])
    arguments = inspect.signature(FUNCTIONS[name]).parameters.keys() - {"self"}
    assert [each for each in arguments if f"{each}: " not in text] == []
    assert "Returns:" in text
    assert "Raises:" in text or not arguments
    names = {"verixrl": verixrl, "Mdp": verixrl.Mdp}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
