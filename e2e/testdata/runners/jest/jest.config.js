module.exports = { testTimeout: 600_000 };
