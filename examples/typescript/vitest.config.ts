import { withRetake } from "@retake/retake/vitest";

// A live model takes longer than vitest's 5 seconds.
export default withRetake({ test: { testTimeout: 120_000 } });
