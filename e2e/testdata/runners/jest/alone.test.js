const { backgroundWork, check, checkWithSetUp, setUp, withHttps } = require("./check.cjs");

beforeAll(() => setUp());
afterAll(() => backgroundWork());

test("first", () => checkWithSetUp("first"));
test("second", () => checkWithSetUp("second"));
test("twin", () => check("twin-1", withHttps));
test("twin", (done) => void check("twin-2").then(done, done));
test.skip("for people only: skipped", () => check("skipped"));

test.failing("expected", async () => {
  await check("expected");
  expect(1).toBe(2);
});
