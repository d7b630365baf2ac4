// A real OpenID provider on loopback, at which one account is always signed in.
// Arguments: its port, and the redirect URI of its one client.

import { createServer } from 'node:http';
import Provider from 'oidc-provider';

const [port, redirect] = process.argv.slice(2);
const account = {
  sub: 'on-call',
  name: 'On-call <b>engineer</b>',
  email: 'on-call@example.com',
  groups: ['platform'],
};

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: 'flux',
      client_secret: 'a secret: with & signs+',
      redirect_uris: [redirect],
      grant_types: ['authorization_code', 'refresh_token'],
    },
  ],
  claims: { email: ['email'], profile: ['name'], groups: ['groups'] },
  // The pages read claims from the ID token alone.
  conformIdTokenClaims: false,
  // By default it wants prompt=consent before it grants offline_access.
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => account }),
});

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: account.sub, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId: account.sub }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
createServer((request, response) =>
  (request.url.startsWith('/interaction/') ? signIn : serve)(request, response),
).listen(Number(port), '127.0.0.1', () => console.log('the provider listens'));
