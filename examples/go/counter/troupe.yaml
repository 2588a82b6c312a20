functions:
  counter:
    keyFrom: param:site
    routes: [{ url: "/visits/{site}", methods: [POST] }]
