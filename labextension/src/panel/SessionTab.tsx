import React from 'react';
import { jumpTo } from '../cells';
import { rerunStale } from '../commands';
import type { Link } from '../link';
import type { Actions, Task } from '../protocol';
import { count, Hint, Paged, Prose, Section, type TabProps, TextButton } from './parts';
import { openReport } from './Reader';
import { Rules } from './Rules';

type Verb = Parameters<Actions['task']>[0]['verb'];

const TICKS = { pending: '○', active: '◐', done: '✓' };
const LABELS: Record<Verb, string> = {
  wait: 'Wait',
  apply: 'Apply',
  discard: 'Discard',
};

export function SessionTab({ app, link }: TabProps) {
  const { plan = [], notes, scratchpad = [] } = link.state;
  const tasks = Object.entries(link.state.tasks ?? {}).reverse();
  const variables = Object.entries(link.state.variables ?? {});
  const stale = new Map(Object.entries(link.state.staleVariables ?? {}));
  const done = plan.filter((step) => step.progress === 'done').length;
  return (
    <>
      <Stale link={link} />
      <Doubted link={link} title="Out-of-date answers" reasons={link.state.outOfDate} />
      <Doubted link={link} title="Answers not known to hold" reasons={link.state.notKnown} />
      <Rules link={link} />
      <Section title="Plan" aside={plan.length > 0 && `${done} of ${plan.length}`}>
        {!plan.length && <Hint>The agent makes one for a longer job.</Hint>}
        <ol className="ctx-List ctx-Plan">
          {plan.map(({ text, progress }) => (
            <li key={text} data-progress={progress}>
              <span role="img" aria-label={progress}>
                {TICKS[progress]}
              </span>
              {text}
            </li>
          ))}
        </ol>
      </Section>
      <Section title="Background agents" aside={tasks.length || ''}>
        {!tasks.length && (
          <Hint>
            Start one with <code>%%agent --background</code>.
          </Hint>
        )}
        <Paged
          items={tasks}
          row={([id, task]) => <TaskRow key={id} {...{ app, link, id, task }} />}
        />
      </Section>
      <Section title="Notes">
        {notes ? <Prose html={notes} /> : <Hint>They begin once the session has grown.</Hint>}
      </Section>
      <Section title="Scratchpad" aside={scratchpad.length || ''}>
        {!scratchpad.length && <Hint>Facts that the agent jots down outlive every summary.</Hint>}
        <ul className="ctx-Jottings">
          {scratchpad.map((fact) => (
            <li key={fact}>{fact}</li>
          ))}
        </ul>
      </Section>
      <Section title="Variables" aside={count(variables.length)}>
        {!variables.length && <Hint>None is live in the kernel.</Hint>}
        <Paged
          items={variables}
          row={([name, about]) => (
            <li key={name} className="ctx-Variable" title={about}>
              <code>{name}</code>
              {stale.has(name) && (
                <span className="ctx-mod-warning" title={`${stale.get(name)} has changed since`}>
                  stale
                </span>
              )}
              <span className="ctx-Row-text ctx-mod-quiet">{about}</span>
            </li>
          )}
        />
      </Section>
    </>
  );
}

function Stale({ link }: { link: Link }) {
  const causes = Object.values(link.state.staleCells ?? {});
  return causes.length ? (
    <Section title="Stale cells" aside={causes.length}>
      <Hint>
        Run All would give them another {[...new Set(causes)].join(', ')}.{' '}
        <TextButton label="Re-run what is stale" onClick={() => rerunStale(link)} />
      </Hint>
    </Section>
  ) : null;
}

function Doubted(props: { link: Link; title: string; reasons?: Record<string, string> }) {
  const { link, title, reasons = {} } = props;
  const answers = Object.entries(reasons);
  return answers.length ? (
    <Section title={title} aside={answers.length}>
      <Paged
        items={answers}
        row={([cell, reason]) => (
          <li key={cell} className="ctx-Row">
            <button
              type="button"
              className="ctx-Row-main"
              title={reason}
              onClick={() => jumpTo(link.panel, cell)}
            >
              <span className="ctx-Row-text ctx-mod-warning">{reason}</span>
            </button>
          </li>
        )}
      />
    </Section>
  ) : null;
}

function TaskRow({ app, link, id, task }: TabProps & { id: string; task: Task }) {
  const isActive = task.state === 'running' || task.state === 'waiting';
  const verbs: Verb[] = isActive ? ['wait'] : task.hasChanges ? ['apply', 'discard'] : [];
  const steps = `${task.steps} step${task.steps === 1 ? '' : 's'}`;
  return (
    <li className="ctx-Task">
      <span className="ctx-Row-text" title={task.text}>
        {task.text}
      </span>
      <span className="ctx-mod-quiet">{[id, task.state, steps, task.cost].join(' · ')}</span>
      {task.problem && <span className="ctx-mod-error">{task.problem}</span>}
      <span>
        {verbs.map((verb) => (
          <TextButton
            key={verb}
            label={LABELS[verb]}
            onClick={() => link.act(`${LABELS[verb]} (${id})`, 'task', { verb, id })}
          />
        ))}
        {isActive && (
          <TextButton label="Cancel" onClick={() => link.act(`Cancel (${id})`, 'cancel', { id })} />
        )}
        {task.state === 'done' && (
          <TextButton label="Read its report" onClick={() => openReport(app, link, id)} />
        )}
      </span>
    </li>
  );
}
