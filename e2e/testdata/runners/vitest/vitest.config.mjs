import { defineConfig } from "vitest/config";

export default defineConfig(() => ({ cacheDir: ".cache", test: { testTimeout: 0, hookTimeout: 0 } }));
