module.exports = { cacheDirectory: ".cache", testTimeout: 600_000 };
