const { check, withHttps, withServer } = require("./check.cjs");

beforeAll(() => check("set-up"));

test("first", () => check("first", withServer));
test("second", () => check("second", withServer));
test("twin", () => check("twin-1", withHttps));
test("twin", (done) => void check("twin-2").then(done, done));
test.skip("skipped", () => check("skipped"));

test.failing("expected", async () => {
  await check("expected");
  expect(1).toBe(2);
});
