from retake._control import Control


def test_only_a_variable_that_may_be_a_key_costs_a_call(monkeypatch):
    control, sent = Control("http://127.0.0.1:1"), []
    monkeypatch.setattr(control, "_ask", lambda path, message: sent.append((path, message)))
    control.tell_variables()
    sent.clear()

    monkeypatch.setenv("PYTEST_CURRENT_TEST", "test_agent.py::test_next (setup)")
    control.tell_variables()
    assert sent == []

    monkeypatch.setenv("VAULT_KEY", "loaded")
    control.tell_variables()
    assert sent == [("/environment", {"variables": {"VAULT_KEY": "loaded"}})]
