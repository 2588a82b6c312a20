// Lets the type checker find the `troupe` module by its name, as the examples import it.
declare module "troupe" {
  const troupe: typeof import("./module/index.js");
  export = troupe;
}

declare module "troupe/testing" {
  const testing: typeof import("./module/testing.js");
  export = testing;
}
