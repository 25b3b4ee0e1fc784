import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { setupFiles: ["./retake.setup.mjs"] },
});
