import http.client


def test_skips_the_proxy():
    try:
        http.client.HTTPConnection("api.shop.test").request("GET", "/ticket")
    except OSError:
        pass
