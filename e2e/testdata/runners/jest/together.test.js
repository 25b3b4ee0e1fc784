const { check, withFetch, withHttp2, withHttps } = require("./check.cjs");

describe("together", () => {
  beforeAll(() => check("group"));
  beforeEach(() => check(`before ${expect.getState().currentConcurrentTestName()}`));
  test.concurrent.each([["a", withFetch], ["b", withHttp2], ["c", withHttps]])("%s", check);
});
