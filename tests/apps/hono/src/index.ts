import { Hono } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { cors } from "hono/cors";
import { streamSSE } from "hono/streaming";

import { items } from "./items";

const app = new Hono();

app.use("/echo", cors());

app.get("/", (c) => c.text("first edition"));

app.route("/items", items);

app.get("/old", (c) => c.redirect("items/new"));

app.post("/login", (c) => {
  setCookie(c, "user", "ada", { httpOnly: true });
  setCookie(c, "theme", "dark");
  return c.body(null);
});

app.get("/me", (c) => c.json(getCookie(c)));

app.post("/echo", async (c) =>
  c.body(await c.req.arrayBuffer(), 200, { "Content-Type": "application/octet-stream" }),
);

app.get("/fail", () => {
  throw new Error("out of stock");
});

app.get("/healthz", (c) => c.json({ shop: "open" }));

app.get("/events", (c) =>
  streamSSE(c, async (stream) => {
    for (let tick = 0; !stream.aborted; tick++) {
      await stream.writeSSE({ data: String(tick) });
      await stream.sleep(100);
    }
  }),
);

export default app;
