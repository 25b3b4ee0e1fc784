from support import answer


def test_late_order():
    assert "kettle" in answer("Order 1041 has not come yet.")


def test_unknown_order():
    assert answer("Where is order 9999?") == "We have no order 9999. Could you check the number?"
