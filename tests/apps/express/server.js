const express = require("express");
const { WebSocketServer } = require("ws");

const app = express();

app.get("/", (req, res) => res.send("first edition"));

app.get("/items/:name", (req, res) => {
  const link = `${req.protocol}://${req.host}${req.baseUrl}${req.path}`;
  res.json({ name: req.params.name, tags: req.query.tag, link, asked: req.originalUrl });
});

app.get("/old", (req, res) => res.redirect(`${req.baseUrl}/items/new`));

app.post("/login", (req, res) => {
  res.cookie("user", "ada", { path: req.baseUrl || "/", httpOnly: true });
  res.cookie("theme", "dark").end();
});

app.get("/me", (req, res) => res.json(req.headers.cookie));

app.post("/echo", express.raw({ type: "*/*", limit: "1mb" }), (req, res) => res.send(req.body));

app.get("/fail", async () => {
  throw new Error("out of stock");
});

app.get("/healthz", (req, res) => res.json({ shop: "open" }));

app.get("/events", (req, res) => {
  let tick = 0;
  const timer = setInterval(() => res.write(`data: ${tick++}\n\n`), 100);
  res.type("text/event-stream").on("close", () => clearInterval(timer));
});

// Express's own page has a stack trace, with paths that differ from machine to machine.
app.use((error, req, res, next) =>
  res.headersSent ? next(error) : res.status(500).send(error.message),
);

const server = app.listen(process.env.PORT ?? 3000, process.env.HOST);

new WebSocketServer({ server }).on("connection", (socket) => {
  socket.on("message", (message, isBinary) => {
    socket.send(isBinary ? message : `you said ${message}`);
    if (isBinary) socket.close(4000, "closing time");
  });
});

module.exports = server;
