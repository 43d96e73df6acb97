// An elicitation: the server asks for a form to be filled in, or for a page to be visited.
import type { ElicitResult } from '@modelcontextprotocol/client';
import { ArgumentsForm } from '../form/arguments-form.tsx';
import type { Question } from '../session.ts';
import { Dialog, Text } from './parts.tsx';

export function QuestionDialog({ question: { params, answer }, host }: { question: Question; host: string }) {
  const dismiss = () => answer({ action: 'cancel' });
  const refusals = (
    <>
      <button type="button" onClick={() => answer({ action: 'decline' })}>
        Decline
      </button>
      <button type="button" class="quiet" onClick={dismiss}>
        Dismiss
      </button>
    </>
  );
  return (
    <Dialog title={`${host} asks`} dismiss={dismiss}>
      <Text text={params.message} />
      {params.mode === 'url' ? (
        <>
          <Text text={params.url} isCode />
          <div class="actions">
            {/^https?:\/\//i.test(params.url) && URL.canParse(params.url) && (
              <a
                class="button primary"
                href={params.url}
                target="_blank"
                rel="noreferrer"
                onClick={() => answer({ action: 'accept' })}
              >
                Open {new URL(params.url).host}
              </a>
            )}
            {refusals}
          </div>
        </>
      ) : (
        <ArgumentsForm
          schema={params.requestedSchema}
          submit={(values) => answer({ action: 'accept', content: values as ElicitResult['content'] })}
        >
          <button class="primary">Send</button>
          {refusals}
        </ArgumentsForm>
      )}
    </Dialog>
  );
}
