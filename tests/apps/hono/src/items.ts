import { Hono } from "hono";

interface Item {
  name: string;
  tags: string[];
  link: string;
}

export const items = new Hono().get("/:name", (c) => {
  const item: Item = {
    name: c.req.param("name"),
    tags: c.req.queries("tag") ?? [],
    link: c.req.url,
  };
  return c.json(item);
});
